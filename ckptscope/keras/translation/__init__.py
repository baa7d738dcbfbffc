"""A description in one generation's terms to one that computes the same in another's."""
