"""What the MuJoCo suites, `dmc` and `gym`, share."""
