from: urn:example:orders#Orders
to: urn:example:billing#Line
fields:
  order: Order/OrderId
  customer: normalize-space(Order/Customer)
  total: Order/Quantity * Order/UnitPrice
