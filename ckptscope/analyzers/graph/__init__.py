"""What a graph takes, gives and costs: `wiring` orders it, `tracing` infers its shapes, `measure` adds them up."""
