"""What a change of policy did, after Santos and Gomes. docs/policy-changes.md has the method."""
