// Part of ratings.stan: the regression of pupils' outcomes on the target effects, with its prior.

if (NP > 0) {
  int m = target_effect[1];
  vector[T] score = (centred_effect[effect_start[m] : (effect_start[m + 1] - 1)] + effect_mean[m]) / sd_effect[m];
  vector[W] predictor_slope = to_soa(head(regression, W));
  vector[V] score_slope = to_soa(segment(regression, W + 1, V));
  vector[NP] pupil_residual = outcome - predictor * predictor_slope - (moderator * score_slope) .* score[pupil_target];
  target += normal_lupdf(regression | 0, prior_regression_sd) + log(regression[W + V + 2]);
  target += compute_random_intercept_log_likelihood(pupil_residual, regression[W + V + 1], regression[W + V + 2],
                                                    pupil_ones, pupil_indices, pupil_start, class_size);
}
