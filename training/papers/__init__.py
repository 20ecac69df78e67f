"""The methods of Wang et al. (2015) and Abdullin et al., and their experiments."""
