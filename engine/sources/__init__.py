"""Reading users' cut-outs and labelled datasets."""
