"""Using the transition to look ahead: plans, simulations and controllers."""
