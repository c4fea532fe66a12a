"""Files in and files out: stored boxes, logs, bags, results and the report."""
