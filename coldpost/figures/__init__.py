"""Arrays as figures for a paper or a notebook. It knows no fit and no search, and loads Matplotlib only to draw."""
