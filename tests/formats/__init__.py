"""Data folders of each format version, which every later Millrace must open."""
