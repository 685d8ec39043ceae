"""The version, which the package's metadata is read from too."""

__version__ = "0.3.0"
