"""What batches, stacks and slides share: jobs, runners, tiling, provenance and output names."""
