"""What `loopscope check` found, and the forms that it is printed in."""
