"""The four ways in which users hand over data sets, behind one `protocol.Arrangement`."""
