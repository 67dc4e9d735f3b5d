// Hierarchical stacking (Yao, Pirš, Vehtari and Gelman, 2022): a unit's model weights are the softmax of common
// logits plus the logits of each group that it belongs to. The groups' logits are normal(0, group_sd).
//
// Only differences between models and between a covariate's groups are identified, so the parameters are orthonormal
// contrasts of both, and the mean of each covariate's groups is part of `common`. That leaves the prior unchanged.
data {
  int<lower=1> unit_count;
  int<lower=2> model_count;
  int<lower=1> cell_count;  // the units of a cell share all their groups
  int<lower=1> contrast_count;
  matrix<lower=0>[unit_count, model_count] density;  // leave-one-out, up to a factor per unit
  array[unit_count] int<lower=1, upper=cell_count> cell;
  matrix[cell_count, contrast_count] group_contrasts;
  matrix[model_count - 1, model_count] model_contrasts;
  // The approximate Fisher information of each coefficient. It affects only the sampler's efficiency.
  matrix<lower=0>[contrast_count, model_count - 1] information;
  real<lower=0> common_sd;
  real<lower=0> inverse_group_count_sum;  // over the covariates
}
transformed data {
  vector[cell_count] cell_size = zeros_vector(cell_count);
  for (unit in 1:unit_count) {
    cell_size[cell[unit]] += 1;
  }
  vector[model_count] ones = ones_vector(model_count);
}
parameters {
  row_vector[model_count - 1] common;
  real<lower=0> group_sd;
  // Non-centred where the information is small relative to 1 / group_sd^2, and centred where it is large.
  matrix[contrast_count, model_count - 1] z;
}
model {
  matrix[contrast_count, model_count - 1] z_precision = inv(1 + square(group_sd) * information);
  matrix[contrast_count, model_count - 1] standardized = z .* sqrt(z_precision);
  matrix[cell_count, model_count] odds
    = exp(rep_matrix(common * model_contrasts, cell_count) + group_contrasts * (group_sd * standardized * model_contrasts));
  group_sd ~ std_normal();
  common ~ normal(0, sqrt(square(common_sd) + inverse_group_count_sum * square(group_sd)));
  target += 0.5 * (sum(log(z_precision)) - sum(square(standardized)));
  target += sum(log((odds[cell] .* density) * ones)) - dot_product(cell_size, log(odds * ones));
}
generated quantities {
  matrix[contrast_count, model_count - 1] coefficients = group_sd * z ./ sqrt(1 + square(group_sd) * information);
}
