"""The recurrent baseline: a GRU or LSTM translator, its decoder cell and Luong's window."""
