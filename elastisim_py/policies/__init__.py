"""The built-in policies. They read the cluster's state and return commands; see `scheduler`."""
