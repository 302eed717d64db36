"""How rows are related, as their labels show: arms, interim looks, measures and totals."""
