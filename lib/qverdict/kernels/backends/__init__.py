"""Run a kernel's circuits on a device, within a shot budget and without paying for a circuit twice."""
