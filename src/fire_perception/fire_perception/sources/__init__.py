"""Videos, cameras, streams and image folders, read as stamped frames."""
