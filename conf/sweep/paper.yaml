# Every experiment of Piot, Geist and Pietquin (2014).
defaults:
  - garnet_expert
  - garnet_random
  - highway_expert
