"""The code that the two left-to-right models, `baseline` and `tlm`, share."""
