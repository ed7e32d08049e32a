"""What a change of policy did, after Santos and Gomes. docs/policy-verdicts.md has the method."""
