"""Files and data sets as lines or rows, whatever their layout."""
