<?xml version="1.0" encoding="utf-8"?>
<BindingInfo Version="3.5.1.0">
  <SendPortCollection>
    <SendPort Name="Counter" IsStatic="true" IsTwoWay="false">
      <TransmitPipeline Name="Microsoft.BizTalk.DefaultPipelines.XMLTransmit" />
      <PrimaryTransport>
        <Address>D:\Bakery\Counter\%MessageID%.xml</Address>
        <TransportType Name="FILE" />
        <RetryCount>3</RetryCount>
        <RetryInterval>5</RetryInterval>
      </PrimaryTransport>
      <Filter>&lt;Filter&gt;&lt;Group&gt;&lt;Statement Property="Bakery.Loaves" Operator="1" Value="100" /&gt;&lt;/Group&gt;&lt;/Filter&gt;</Filter>
    </SendPort>
    <SendPort Name="NightShift" IsStatic="true" IsTwoWay="false">
      <TransmitPipeline Name="Microsoft.BizTalk.DefaultPipelines.XMLTransmit" />
      <PrimaryTransport>
        <Address>D:\Bakery\Night\%MessageID%.xml</Address>
        <TransportType Name="FILE" />
        <RetryCount>3</RetryCount>
        <RetryInterval>5</RetryInterval>
      </PrimaryTransport>
      <Filter>&lt;Filter&gt;&lt;Group&gt;&lt;Statement Property="Bakery.Loaves" Operator="4" Value="100" /&gt;&lt;/Group&gt;&lt;/Filter&gt;</Filter>
    </SendPort>
    <SendPort Name="Rejects" IsStatic="true" IsTwoWay="false">
      <TransmitPipeline Name="Microsoft.BizTalk.DefaultPipelines.PassThruTransmit" />
      <PrimaryTransport>
        <Address>D:\Bakery\Rejects\%MessageID%.xml</Address>
        <TransportType Name="FILE" />
        <RetryCount>3</RetryCount>
        <RetryInterval>5</RetryInterval>
      </PrimaryTransport>
      <Filter>&lt;Filter&gt;&lt;Group&gt;&lt;Statement Property="ErrorReport.ReceivePortName" Operator="0" Value="Orders" /&gt;&lt;/Group&gt;&lt;/Filter&gt;</Filter>
    </SendPort>
  </SendPortCollection>
  <ReceivePortCollection>
    <ReceivePort Name="Orders" IsTwoWay="false">
      <ReceiveLocations>
        <ReceiveLocation Name="Shops">
          <Address>D:\Bakery\In\*.csv</Address>
          <ReceiveLocationTransportType Name="FILE" />
          <ReceivePipeline Name="Bakery.ReceiveOrders" />
          <Enable>true</Enable>
        </ReceiveLocation>
      </ReceiveLocations>
      <Transforms>
        <Transform FullName="Bakery.OrderToTicket" />
      </Transforms>
      <RouteFailedMessage>true</RouteFailedMessage>
    </ReceivePort>
  </ReceivePortCollection>
</BindingInfo>
