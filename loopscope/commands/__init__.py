"""One module for each subcommand of `loopscope`."""
