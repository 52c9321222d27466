"""What a user does with a real `loopscope serve`: from the first admin to an alert's link, in a real browser."""
