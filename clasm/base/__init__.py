"""What every room uses: errors, files, compilation, bit sets and statistics."""

VERSION = "0.1.0"
