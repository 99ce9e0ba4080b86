"""What only the Makefile calls: checking a run, executing a notebook, the pages, the PDF and the plan."""
