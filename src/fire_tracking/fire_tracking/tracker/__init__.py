"""AO-OCSORT: which flame is which, from frame to frame."""
