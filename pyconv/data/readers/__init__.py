"""One reader for each way in which a data set is laid out, and the choice among them."""
