"""Files, frames and arrays as tables of raw cells."""
