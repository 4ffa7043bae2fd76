"""File formats. Each gives a table or named variables, in which states and labels are found."""
