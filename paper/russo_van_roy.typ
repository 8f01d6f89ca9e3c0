#import "common.typ": *

= Russo and Van Roy

== The propositions

Rewards span at most 1, $H$ is the prior entropy of $A^*$, the gain is the KL gain, and $Psi^*$ is the least ratio. The numbers are those of the appendix of the 2014 conference version of @rv.

#figure(
  text(8.5pt, table(
    columns: (auto, 1fr, 1fr), align: left, stroke: none, inset: (x: 5pt, y: 2.4pt),
    table.hline(), table.header[*No.*][*Statement*][*Control*], table.hline(stroke: 0.5pt),
    [1], [$Psi$ is convex, and some minimizer has at most two actions], [The best single action],
    [2], [If $Psi <= lambda$ in every round, or on average, then expected regret is at most $sqrt(lambda H T)$], [The greedy policy, which never explores],
    [3], [If $mu_a = a dot theta$ in $d$ dimensions, $Psi^* <= d slash 2$], [Rewards that span 2],
    [4], [In any problem, $Psi^* <= K slash 2$], [Rewards that span 2],
    [5], [If every action's outcome is observed, $Psi^* <= 1 slash 2$], [Only the selected action's is observed],
    [6], [If an action observes $m$ of $d$ independent components, and its reward is their mean, $Psi^* <= d slash (2 m^2)$], [Components that are copies of one another],
    table.hline(),
  )),
  kind: table,
  caption: [The propositions. Thompson sampling is claimed to meet 3 to 6 too. With 2, each gives a regret bound as a corollary.],
)

#let part(id) = row("parts", claim: id).measured
We check each bound on the ratio in three ways: on the posteriors that IDS reaches from random priors,
by a numerical search for the worst case from random starts, and on the worst case that we know. No posterior
crosses a bound, and every control does. The known worst cases reach #part("prop3_known"),
#part("prop4_known"), #part("prop5_known") and #part("prop6_known") of bounds 3 to 6. The search comes within 5% of each at some size. It is a local method, and
at other sizes it is weak evidence: under full information its ratio to the known case is #ours("prop5_tight").replace(";", " at best, and").

The regret bounds hold with a wide margin, though uniformly random actions break each corollary. The bound from the mean
ratio is much tighter. Under full information it is within our sampling error of the regret, so it stays inconclusive.
The operation count of Algorithm 2, as printed, has exponents of #ours("algorithm2_cost"), as claimed.

#plot("ratio_bounds")[The largest ratios found, against each bound. The colored curves are maxima over random posteriors. In the first and third panels the known worst case lies on the bound.]

For two Bernoulli arms we enumerate every posterior, which gives expected regret with no sampling
error. After #data.exact.first().horizon rounds, the Bayes-optimal policy, which knows the horizon, has a regret of
#data.exact.first().optimal, IDS #data.exact.first().ids and Thompson sampling #data.exact.first().thompson.

#plot("near_optimal")[IDS is close to optimal on two arms, without knowing the horizon.]

== The four examples

In _randomization_, one arm has a known rate of ½, and another has ¾ with a small probability and otherwise ¼. As that probability falls, only a mixture keeps a bounded ratio. The other three have no noise.
In _revealing_, one of $K - 1$ arms has reward 1, and an extra arm has a small reward that identifies it. In _bisection_, $theta$ is a coordinate vector in $d$ dimensions, and an action averages any subset of the coordinates. In the _assortment_, a customer of
unknown type buys only that type's product, and an action offers $m$ products. IDS is claimed to identify $A^*$ in one round, in $log_2 d$ rounds, and $m$ times faster than Thompson sampling, which tries one candidate a round.

Both policies behave as stated, and match the closed forms of their regret. Two of the printed
ratios of IDS are wrong. That of bisection is #ours("bisection_ids_ratio") at $d = 8$, twice the printed value, and tends to
$1 slash log 2$ where the paper has it vanish like $1 slash log d$. That of the assortment has a misprinted numerator.

== Semi-bandits

In Proposition 6 an action is a _slate_ of $m$ arms. So $P_i$ is the probability that arm $i$
is in the optimal slate. We give the arm a variance gain about its own membership: the squared covariance of $mu_i$ with that event, over $P_i (1 - P_i)$.
A slate has the sum over its arms. At any price the best slate is then
a top $m$, so no slate is enumerated. The mutual information is at least twice this gain, and Proposition 6 holds for that doubled gain: with $d = 100$ Bernoulli arms and
$m = 10$, the largest ratio of IDS is #ours("semi_bandit_ratio_ids") of the bound. Among these $1.7 times 10^13$ slates its regret in 1,000 rounds is
#ours("semi_bandit_large"), where the bound requires #theirs("semi_bandit_large"). That of Thompson sampling is higher by
#ours("semi_bandit_ids_beats_thompson").

== The experiments <rv-experiments>

The _Bernoulli_ problem has ten arms with uniform priors, and the _Gaussian_ one ten arms with $cal(N)(0, 1)$ priors and unit noise, both with $T = 1000$. The _linear_ one has
$K = 30$, $d = 5$, $T = 250$, features uniform on $plus.minus 1 slash sqrt(5)$, unit noise and $theta tilde cal(N)(0, 10 I)$. Each published value is of 1,000 trials, and ours of 2,000. IDS has the KL gain on Bernoulli arms, and otherwise the variance gain.

The baselines each maximize an index. That of _Bayes-UCB_ is the posterior's $1 - 1 slash t$ quantile. _GP-UCB_ adds $sqrt(2 ln(1.645 K t^2))$ posterior standard deviations to the posterior mean, and its tuned form $sqrt(0.9 ln t)$.
For an arm with $n$ outcomes, _UCB1_ adds $sqrt(2 ln t slash n)$ to the sample mean, _UCB-Tuned_ replaces that 2 by a bound on the variance, and _MOSS_ adds $sqrt(max(0, ln(T slash (K n))) slash n)$. The _knowledge gradient_ adds $T - t$ times the expected rise in the largest posterior mean from one outcome.

On Bernoulli arms IDS has a regret of #estimate("bernoulli_ids")
against a published #printed("bernoulli_ids"), and Thompson sampling #estimate("bernoulli_thompson") against
#printed("bernoulli_thompson"). The means, the quantiles and the order of the policies all replicate, except for the values of MOSS. The paper
cites that policy and gives no formula. The cited one has #estimate("bernoulli_moss_textbook") against #printed("bernoulli_moss"), and misses every
quantile. With $t$ in place of $T$ it has #estimate("bernoulli_moss") and matches them all, which we count as adjusted.

#plot("beta_bernoulli")[Ten Bernoulli arms with uniform priors. The diamonds to the right of the curves are the published means at $T$.]

On Gaussian arms IDS has #estimate("gaussian_ids") against
#printed("gaussian_ids"), and Thompson sampling #estimate("gaussian_thompson") against #printed("gaussian_thompson"). Every mean holds, those of
GP-UCB with an adjusted constant. Two quantiles of IDS narrowly fail: the lower quartile is #estimate("gaussian_quantile_ids_q25") against
#printed("gaussian_quantile_ids_q25"), and the median #estimate("gaussian_quantile_ids_q50") against #printed("gaussian_quantile_ids_q50"). A run
with `seed=1 trials=10000` puts both just inside their intervals, so chance is part of the cause. The verdicts of the seed 0 stand.
IDS beats Bayes-UCB and Thompson sampling. Whether it beats the knowledge gradient is inconclusive: the paired difference
is #ours("ids_beats_baselines_gaussian_knowledge_gradient").split(": ").last(). The paper's Gaussian means of those two policies at eight shorter horizons hold too.

Most linear means do not replicate as stated, though the order of the policies does. Thompson sampling has
#estimate("linear_thompson") against a published #theirs("linear_thompson"). The short horizons are further
off, and in the other direction: after ten rounds IDS has #estimate("horizon_linear_T10_ids") against
#theirs("horizon_linear_T10_ids"). Early regret is set by the scale of the prior, so we then tried smaller
ones. With $theta tilde cal(N)(0, I)$ the same two figures are #estimate("linear_unit_prior_thompson") and
#estimate("horizon_linear_unit_prior_T10_ids"), and the other published values agree as well. The likeliest
explanation is that the paper's runs used a unit prior. This finding concerns arXiv v4 only: we could not open the 2018 journal version. We chose the unit prior after seeing the failures,
so the original verdicts stand, and these checks are counted apart.

#plot("linear")[The linear problem, under the stated prior and under a unit prior. Both panels have the same published means.]

#plot("horizon")[IDS against the knowledge gradient, which is rerun for each horizon. Hollow diamonds are published values.]

#let tail(policy) = row("asymptotic/tail", policy: policy)
The long run has three Bernoulli arms with fixed rates of 0.3, 0.2 and 0.1, and uniform priors. Its published means and their order replicate, but the means hide a heavy tail. After
#tail("ids").horizon rounds the median regret of IDS is #tail("ids").median, against #tail("thompson").median for Thompson sampling.
Yet it exceeds 100 in #tail("ids").trials_over_100 of #tail("ids").trials trials, against #tail("thompson").trials_over_100, and its
largest is #tail("ids").maximum, against #tail("thompson").maximum. A mean of 200 trials, as published, depends on whether it
happens to include such a trial: for IDS, such means range from #ours("asymptotic_t10000_ids").split("resampled ").last(). Fewer of our
trials continue to $10^5$ rounds, and they do not include the worst, so the tail there is understated.

#plot("asymptotic")[The long run. IDS has the least mean regret and the heaviest tail. Hollow diamonds are published values.]
