"""Network accelerators: their part of a report, and the law by which more of them pay off."""
