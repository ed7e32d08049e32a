"""Other ways for a scheduler to meet the core than its own events and commands."""
