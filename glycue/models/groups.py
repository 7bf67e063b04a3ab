"""The groups in which a model's fit is reported, each with the value at which it starts."""

AGE_BANDS = {"under 35": 0, "35 to 49": 35, "50 to 64": 50, "65 and over": 65}
RISK_BANDS = {"under 10%": 0, "10 to 19%": 0.1, "20 to 29%": 0.2, "30 to 49%": 0.3, "50% and over": 0.5}
