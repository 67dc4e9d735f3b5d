// Part of ratings.stan: the transform from the sampled coordinates to the parameters and the random effects.

vector[D] x = raw;
if (R > 0) x[1 : H] += direction * (direction_scale_minus_one .* (head(raw, H)' * direction)');
x = fma(coordinate_scale, x, coordinate_centre);
vector[D - level_offset] level_x = tail(x, L);
vector[L] level_z = to_soa(level_x);
if (F > 0) {
  shift_weight = shift_intercept + shift_slope * head(x, P);
  level_z += level_shift * to_soa(shift_weight);
}

share = softmax(sum_to_zero_constrain(segment(x, share_offset + 1, C - 1)));
sd_effect = constrain_sds_jacobian(segment(x, sd_effect_offset + 1, M), head(log_softplus_scale, M));
if (has_residual) {
  sd_residual = constrain_sds_jacobian(segment(x, sd_residual_offset + 1, G), segment(log_softplus_scale, M + 1, G));
}
if (has_rater) {
  sd_rater = constrain_sds_jacobian(segment(x, sd_rater_offset + 1, C), rep_vector(log_softplus_scale[M + G + 1], C));
}
for (f in 1 : E) {
  int from = loading_offset + (f - 1) * loading_contrast_count + 1;
  if (f <= loading_set_count) {
    loading[f] = build_loadings(segment(x, from, loading_contrast_count), source_item_count, G, has_shared_items);
  } else if (f > 1) loading[f] = loading[1];
  else loading[f] = calibration_loading;
}
if (has_fixed_items) threshold[1] = calibration_threshold;
else for (c in 1 : C) {
  vector[free_threshold_count] class_x = segment(x, (c - 1) * free_threshold_count + 1, free_threshold_count);
  vector[free_threshold_count - free_item_count] gap = tail(class_x, free_threshold_count - free_item_count);
  if (has_ordered_thresholds) gap = exp(gap);
  vector[free_item_count] anchor_value = class_x[1] + sum_to_zero_constrain(class_x[2 : free_item_count]);
  threshold[c, 1 : free_threshold_count] = build_thresholds(anchor_value, gap, head(anchor, free_item_count),
                                                            head(item_start, free_item_count + 1));
}
if (has_shared_items) {
  source_shift = sum_to_zero_constrain(segment(x, source_shift_offset + 1, G - 1));
  threshold[1] = to_vector(rep_matrix(head(threshold[1], free_threshold_count), G))
                 - loading[1, item] .* source_shift[item_source[item]];
}
if (has_correlated_sources) {
  correlation_cholesky = cholesky_factor_corr_jacobian(segment(x, correlation_offset + 1, choose(G, 2)), G);
}
if (has_common_target_effect) correlation_cholesky = append_col(ones_vector(G), rep_matrix(0, G, G - 1));
if (NP > 0) {
  regression = segment(x, regression_offset + 1, W + V + 2);
  regression[W + V + 1] = constrain_sds_jacobian([regression[W + V + 1]]', tail(log_softplus_scale, 1))[1];
  regression[W + V + 2] = exp(regression[W + V + 2]);
}

if (B > 0) {
  vector[B] coefficient_sd = sqrt(coefficient_variance * append_row(square(sd_effect), 1));
  vector[B] slope = level_precision_times_mean[1 : B] + coefficient_factor * (coefficient_sd .* head(level_x, B));
  centred_effect[1 : B] = to_soa(slope);
  jacobian += sum(log(coefficient_sd));
}
if (has_selection) {
  selection_coefficient = segment(x, selection_offset + 1, 2);
  selection_coefficient[2] = constrain_sds_jacobian([selection_coefficient[2]]',
                                                    segment(log_softplus_scale, M + G + 2, 1))[1];
  vector[TS] selection_z = tail(rater_z, TS);
  if (F > 0) selection_z += selection_shift * to_soa(shift_weight);
  vector[TS] no_outcome = selection;
  selection = unwhiten_levels_jacobian(selection_z, selection_coefficient[2], selection_precision,
                                       no_outcome + selection_precision_times_mean, no_outcome, no_outcome);
}
vector[M] error_sd = sqrt(error_variance_slope * append_row(square(append_row(sd_effect, sd_residual)), 1));
// A source's target effects are their prediction from the earlier sources, plus an innovation.
matrix[T, G] innovation = rep_matrix(0 * share[1], T, G);
for (m in 1 : M) {
  int g = effect_source[m];
  int from = effect_start[m];
  int to = effect_start[m + 1] - 1;
  int level_count = to - from + 1;
  int is_linked = m == target_effect[g] && (has_correlated_sources || has_common_target_effect);
  vector[level_count] z = level_z[from : to];
  vector[level_count] predicted = rep_vector(0 * share[1], level_count);
  vector[level_count] effect_precision_times_mean = predicted + level_precision_times_mean[from : to];
  int a = coupling_start[m];
  int b = coupling_start[m + 1] - 1;
  if (b >= a) {
    effect_precision_times_mean -= csr_matrix_times_vector(level_count, from - 1, coupling[a : b],
                                                           coupling_column[a : b],
                                                           coupling_row[(from - B + m - 1) : (to - B + m)],
                                                           head(centred_effect, from - 1));
  }
  int is_selected = has_selection && m == target_effect[1];
  if (is_selected) effect_precision_times_mean -= target_by_selection .* selection;
  real conditional_sd = sd_effect[m];
  if (is_linked) {
    vector[G] innovation_loading = sd_effect[m] * correlation_cholesky[g]';
    predicted = innovation * to_soa(innovation_loading);
    effect_precision_times_mean -= level_precision[from : to] .* predicted;
    conditional_sd *= correlation_cholesky[g, g];
  }
  vector[level_count] outcome_precision = rep_vector(0 * share[1], level_count);
  vector[level_count] outcome_precision_times_mean = outcome_precision;
  if (NP > 0 && m == target_effect[1]) {
    #include pupil_approximation.stan
  }
  vector[level_count] effects = predicted;
  if (is_linked && has_common_target_effect && g > 1) {
    jacobian += -0.5 * dot_self(z);  // these z are unused, but need a proper distribution
  } else {
    effects = error_sd[m] * unwhiten_levels_jacobian(z, conditional_sd / error_sd[m], level_precision[from : to],
                                                     effect_precision_times_mean / error_sd[m], outcome_precision,
                                                     outcome_precision_times_mean);
    if (is_linked) {
      innovation[ : , g] = effects / conditional_sd;
      effects += predicted;
    }
  }
  if (is_selected) selection += selection_coefficient[1] * effects;
  effect_mean[m] = dot_product(level_precision[from : to], effects) / sum(level_precision[from : to]);
  centred_effect[from : to] = effects - effect_mean[m];
  source_offset[g] += effect_mean[m];
}
if (is_calibrated) {
  threshold[1] -= loading[1, item] * x[level_offset];
  population_mean = x[level_offset] - source_offset[1];
}
