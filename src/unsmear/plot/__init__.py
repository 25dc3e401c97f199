"""mplhep figures and the report page. The functions here draw what `unsmear.histogram` returns."""

from unsmear.plot.looks import style
from unsmear.plot.measurements import correlations, ratio, spectrum, uncertainties

__all__ = ["correlations", "ratio", "spectrum", "style", "uncertainties"]
