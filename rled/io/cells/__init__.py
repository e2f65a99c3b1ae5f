"""What people write in cells: numbers, dates and labels."""
