"""Figures, outlines and deposits: results in the forms that journals and archives take."""
