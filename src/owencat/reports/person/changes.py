Reliability = dict


def reliability_of(reports):
    return {
        (a, r.sitting.scores[n]): None
        if a.se is None
        else abs(a.theta - r.sitting.scores[n].theta)
        > 1.96 * (a.se**2 + r.sitting.scores[n].se ** 2) ** 0.5
        for r in reports
        for e in r.earlier
        for n, a in e.scores.items()
        if a and r.sitting.scores[n]
    }
