"""`liftgate review`: local pages for reading and labelling conversations."""
