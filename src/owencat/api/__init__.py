"""The public functions. They take paths, frames or arrays, and pass on checked objects."""
