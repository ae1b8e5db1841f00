"""Tables of designs and results, in and out, as spreadsheets and other programs save them."""
