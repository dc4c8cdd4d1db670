"""One generic definition of every op, a folder per family. Import the names from `rawt`."""
