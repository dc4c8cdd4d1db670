"""One generic definition of every op, a file per family. Private: import the names from `rawt`."""
