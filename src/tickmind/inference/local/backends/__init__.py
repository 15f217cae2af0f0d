"""The runtimes that can run the embedded model, and the trials that choose among them."""
