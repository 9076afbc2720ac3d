# etl test runs each case offline. etl test --update fills in the expected rows.
cases:
  - name: sums one day by region
    window: 2024-03-01
    given:
      files:
        input/orders.csv: |
          id,region,paid_at,total
          1,north,2024-03-01 09:30:00,10.50
          2,north,2024-03-01 23:59:59,4.50
          3,south,2024-03-01 12:00:00,7.25
          4,south,2024-03-02 00:00:00,99.00
    expect:
      files:
        output/revenue-2024-03-01.csv: |
          day,        region, orders, revenue
          2024-03-01, north,  2,      15
          2024-03-01, south,  1,      7.25
