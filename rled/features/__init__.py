"""Every map from columns to numbers, and the screens and ridges that go with them."""
