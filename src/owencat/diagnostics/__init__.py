"""Whether a bank describes the answers: item fit, keys, dependence, DIF and person fit."""
