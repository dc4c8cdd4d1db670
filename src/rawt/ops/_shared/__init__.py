"""Work on bare arrays that more than one family of ops needs."""
