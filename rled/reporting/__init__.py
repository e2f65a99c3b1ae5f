"""What people read: tables, figures and the HTML report."""
