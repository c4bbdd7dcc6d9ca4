"""Methods that change a trained network so that it behaves as if it had never seen some rows."""
