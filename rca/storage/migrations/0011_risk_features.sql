ALTER TABLE decision_rows$local ADD COLUMN IF NOT EXISTS risk_features Array(Float64);
