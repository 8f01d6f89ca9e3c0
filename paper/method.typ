#import "common.typ": *

= The method

A policy selects one of $K$ actions, or _arms_, in each round $t$ up to the horizon $T$, and observes an outcome that determines its reward. The mean reward
$mu_a$ of action $a$ depends on a parameter $theta$, drawn from a known prior, and $A^*$ is the action with the largest.
_Regret_ is the sum over rounds of $mu_(A^*) - mu_a$, for the selected $a$. Under the posterior, action $a$ has an expected regret $Delta(a)$, and its outcome has an
_information gain_ $g(a)$ about $A^*$. Both extend linearly to a distribution $pi$ over actions, and IDS samples from the one
that minimizes the _information ratio_
$ Psi(pi) = Delta(pi)^2 slash g(pi). $
The _KL gain_ is the mutual information between the outcome and $A^*$. The _variance gain_ is the variance of $EE[mu_a | A^*]$. It is
cheaper, and for rewards that span at most 1 it is at most half the KL gain. _Thompson sampling_ instead selects each action with its posterior probability of being $A^*$.

With _contexts_, each round makes one of several action sets available, set $c$ with probability $xi_c$.
_Conditional IDS_ applies the rule above within the round's context. _Contextual IDS_ chooses a
distribution $pi_c$ for every context at once, to minimize
$ Psi(pi) = max(0, sum_c xi_c Delta_c (pi_c) - alpha)^p slash.big sum_c xi_c g_c (pi_c), $
where the gain now concerns the _optimal policy_: the optimal actions of all contexts. The power $p > 1$ is 2 and the slack $alpha$ is 0
unless we say otherwise. The two rules thus differ twice: in averaging over contexts, and in the target of the
information. Contextual IDS is due to Kirschner, Lattimore and Krause @klk, who analyzed a frequentist version.
We test the Bayesian one of @hlq.

#plot("one_decision")[One decision among five Bernoulli arms. Every distribution is a point of their convex hull (shaded). IDS takes the point on the lowest curve of equal ratio, and Thompson sampling one inside the hull.]

= An exact minimizer

Draw each action as the point $(g, Delta)$. A context's _frontier_ is the lower boundary of the convex
hull of its points, from the point of least regret to the point of most gain. Ties for the first go to
more gain, and for the second to less regret. So it is a chain of edges
whose slopes are positive and increasing.

*Proposition.* _Start every context at the start of its frontier. Take the edges of all the frontiers
in order of slope, and move each context along its edge in turn. With $(G, D)$ the weighted sums of gain and regret at
the start of an edge of slope $rho$, let $u = ((D - alpha) slash rho - p G) slash (p - 1)$.
If $u <= 0$, stop. If the edge adds more than $u$ to $G$, go as far as adds $u$, and stop. Otherwise go
on to the next. The policy so reached minimizes $Psi$, and randomizes in one context at most, between
two actions._

*Proof.* $Psi$ depends on a policy only through $(G, D)$, and never rises with $G$ or falls with $D$. So
it is enough to consider, for each $G$, the least $D$ that is reachable with at least that gain. Call
it $phi(G)$. For a _price_ $rho >= 0$, the Lagrangian $D - rho G$ separates over contexts, and each
context minimizes its own term at the vertex where its frontier's slope passes $rho$. A policy that
minimizes $D - rho G$ has the least $D$ for its $G$. As $rho$ rises from 0, these policies trace
the merged edges in order of slope, so that chain is the graph of $phi$, which is convex and increasing.

If $phi <= alpha$ at the start, the ratio is 0 there, and $u <= 0$. Otherwise the derivative of
$(phi(G) - alpha)^p slash G$ has the sign of $S(G) = p phi'(G) G - (phi(G) - alpha)$. Along an edge, $S$
rises at the rate $(p - 1) rho > 0$, and at a vertex it jumps upward. So it changes sign at most once,
from negative to positive, and the ratio is least there, or at the last vertex if it never does. On
the present edge $S = p rho (G + u) - (D + rho u - alpha)$ after a further gain of $u$, which
vanishes at the stated value. Only the context that owns the last edge can be between vertices. $square$

The cost is $O(K log K)$ at worst. With one context this replaces the search
over all pairs of actions in Algorithm 1 of @rv. The proof also shows that at the optimum every context minimizes
$Delta - rho g$ for one shared price. When contexts never repeat, we therefore take the price from a
sample of recent ones.

= Numerical methods

*Independent arms.* Let the posterior of $mu_j$ have density $f_j$, distribution function $F_j$ and mean $overline(mu)_j$. Put
$h_j = f_j slash F_j$ and $overline(F) = product_j F_j$. Arm $i$ is optimal with probability
$P_i = integral h_i overline(F)$, and integration by parts gives
$ P_i (EE[mu_j | A^* = i] - overline(mu)_j) = -tau_j integral h_i h_j overline(F) quad (i != j). $
Here $tau_j$ is the variance of a Gaussian arm or, in logit coordinates, one over the sum of a Beta arm's two parameters.
The diagonal follows because these terms sum to zero over $i$. So the quadrature of @rv (its Algorithm 2) is one
symmetric matrix, for both families, and the least regret is a sum of small terms that does not
cancel. We integrate by the trapezoid rule on sinh-spaced nodes, which are densest at the narrowest arm
that may be optimal. The integrand's spectrum shows when the grid must be rebuilt. Between those times, an
outcome updates one arm's table by a recurrence.

*Gaussian linear models.* We whiten the posterior, and find the optimal action at each of a fixed set of scrambled
Sobol points and their negatives. From 25 dimensions the points come from randomized Hadamard matrices instead. Plain Monte Carlo (Algorithm 3 of @rv) has a defect: once all samples have the same
optimal action, it sees no gain and stops exploring for good. So when the other actions are improbable,
we sample each one _given_ that it beats the greedy action, an event whose probability is known. With this importance sampling, the relative
error stays level as the posterior concentrates.

*Finite and sparse priors.* The hard instances of @hlq have finitely many hypotheses, and we keep their
exact weights. Regret and variance gain need only the first two moments of $theta$, so no table of
hypotheses against actions is built, and a bound on the price leaves few actions to assess. For a general spike-and-slab prior, collapsed Gibbs samplers over supports
carry their chains from round to round, and anneal those that new data leave
far from equilibrium. With few samples, sampling error alone spreads the
conditional means, which Algorithm 3 counts as gain. We subtract that part, as an analysis of variance does.

#figure(
  listing(data.peer.filter(r => r.Interface == "Agent"), data.peer.first().keys().filter(key => key != "Interface").map(key => (key, key)).to-dict(), align: (left, ..(right,) * 5)),
  caption: [A decision and its update, called from Python on one thread, beside the package `bayesianbandits`. An error is the largest in the gain over the largest gain, as a median over a run's posteriors. The peer's is that of its estimator, which we reimplemented. #data.machine],
)

= Protocol <protocol>

In each setting all policies face the same true parameters, and
every experiment uses the seed 0. Every check has one of four kinds, and no total mixes them. A _published_ check
tests one statement of a paper in its printed setting. A value that is printed twice is judged once, and a
statement that is tested at several sizes holds only if it holds at all of them. An _adjusted_ check needed a choice
that we made after seeing results. A _control_ is a case that must break a check, and holds when it does. A
_supplementary_ check is a statement of our own.

A published mean or quantile of $N$ trials holds if it lies in the central 99.7% of that statistic over $N$ of our
trials. We bootstrap in two stages, first all our trials and then $N$ of those, to allow for our own error, and we
require at least $2 N$ trials. An ordering is judged by the paired difference of each two consecutive policies. A bound or a difference
holds or fails when our estimate is three standard errors clear of it (two for a slope or a ratio), and
is otherwise inconclusive. A ± is one standard error, and bands in the figures reach two. Slopes are log–log. With this many checks, an occasional failure by chance is to be expected.
The values of one table share their trials, so their verdicts are not independent.

The thresholds for the six sparse and graph claims were set on pilot runs and then kept fixed. They
test growth over a finite grid, which can support an asymptotic statement but cannot prove it.
