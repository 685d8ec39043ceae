"""Find frequencies and places, which have too many maxima for random starts.

A *place* is a change point, a knot or the centre of a peak. `tracing.sites` says which parameters
may be either. A *dial* (`dials`) is one such slot, with the means to set it to a given frequency or
place. `sweeps` scans each dial in turn, by the rules of `waves` or of `places`. Those look in
`unexplained` for where to try, and `trials` lets the other slots adapt there. `jumps` takes over
where a wave has jumps, and `settling` finishes such results. `searching` is the way in, and joins
this to the ordinary search.
"""

from akaike.solve.scans.searching import is_scanned, search_with_scans

__all__ = ["is_scanned", "search_with_scans"]
