// Part of ratings.stan: the priors, with the Jacobians of the coordinates. raterlens/models/priors.py has their
// constants. An item's location is the mean of its thresholds.

target += prior_share_concentration * sum(log(share));
target += normal_lupdf(sd_effect | 0, prior_component_sd);
target += normal_lupdf(head(centred_effect, B) | 0, prior_coefficient_sd);
target += normal_lupdf(sd_residual | 0, prior_component_sd);
if (has_rater) {
  real mean_log_sd = mean(log(sd_rater));
  target += normal_lupdf(exp(mean_log_sd) | 0, prior_component_sd) + mean_log_sd;
  target += normal_lupdf(log(sd_rater) | mean_log_sd, prior_class_log_leniency_sd) - sum(log(sd_rater));
}
if (has_selection) {
  target += normal_lupdf(selection_coefficient[1] | 0, prior_selection_slope_sd);
  target += normal_lupdf(selection_coefficient[2] | 0, prior_selection_sd);
}
if (has_correlated_sources) target += lkj_corr_cholesky_lupdf(correlation_cholesky | prior_lkj_shape);
if (is_calibrated) {
  target += normal_lupdf(population_mean | 0, prior_population_mean_sd);
  if (loading_set_count) target += normal_lupdf(log(loading[1]) | log(calibration_loading), calibration_log_loading_sd);
  if (!has_fixed_items) {
    vector[S] uncentred_threshold = threshold[1] + loading[1, item] * (population_mean + source_offset[1]);
    target += normal_lupdf(uncentred_threshold | calibration_threshold, calibration_threshold_sd);
    if (has_ordered_thresholds) target += sum(log(compute_gaps(threshold[1], item_start)));
  }
} else {
  for (f in 1 : loading_set_count) {
    target += normal_lupdf(log(head(loading[f], free_item_count)) | 0, prior_log_loading_sd);
  }
  // The locations of shared items are those of the average source.
  vector[G] location_offset = source_offset;
  if (has_shared_items) {
    target += normal_lupdf(source_shift - source_offset + mean(source_offset) | 0, prior_source_mean_sd);
    location_offset[1] = source_shift[1] + mean(source_offset);
  }
  // The classes share a profile of gaps and item locations, which is their mean.
  array[C] vector[free_threshold_count - free_item_count] gap;
  array[C] vector[free_item_count] location;  // relative to the class's
  vector[C] class_location;
  for (c in 1 : C) {
    gap[c] = compute_gaps(head(threshold[c], free_threshold_count), head(item_start, free_item_count + 1));
    if (has_ordered_thresholds) gap[c] = log(gap[c]);
    for (k in 1 : free_item_count) {
      location[c, k] = mean(threshold[c, item_start[k] : (item_start[k + 1] - 1)])
                       + loading[1, k] * location_offset[item_source[k]];
    }
    class_location[c] = mean(location[c]);
    location[c] -= class_location[c];
  }
  vector[free_threshold_count - free_item_count] shared_gap = average_vectors(gap);
  vector[free_item_count] shared_location = average_vectors(location);
  target += normal_lupdf(shared_gap | prior_gap_mean, prior_gap_sd);
  target += normal_lupdf(shared_location | 0, prior_item_location_sd);
  target += normal_lupdf(mean(class_location) | 0, prior_overall_location_sd);
  // A class departs from the profile by a shift, a stretch, a width per group of gaps, and small deviations.
  for (c in 1 : (C > 1 ? C : 0)) {
    target += normal_lupdf(class_location[c] - mean(class_location) | 0, prior_class_location_sd);
    target += normal_lupdf(location[c] - shared_location | 0, prior_class_item_location_sd);
    if (gap_count > 0) {
      vector[gap_count] gap_difference = gap[c] - shared_gap;
      vector[gap_group_count] width = gap_group_mean * gap_difference;
      target += normal_lupdf(mean(width) | 0, prior_class_stretch_sd);
      target += normal_lupdf(width - mean(width) | 0, prior_class_width_sd);
      target += normal_lupdf(gap_difference - width[gap_group] | 0, prior_class_gap_sd);
    }
  }
}
